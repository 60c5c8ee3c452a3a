"""Paste a finding's example into a program, as docs/findings.md tells the user to."""

import ast
import re

from mwkit.trace import HOOKS

FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef


def paste_example(program, finding):
    """Return `program` with `finding.example` in place of the code that it replaces."""
    tree, pasted = ast.parse(program), ast.parse(finding.example).body
    imports = [node for node in pasted if isinstance(node, ast.Import | ast.ImportFrom)]
    pasted = [node for node in pasted if node not in imports]
    last = pasted[-1]
    if finding.fix.startswith("Rename the method"):
        return program.replace(f"def {finding.hook}(", f"def {last.name}(")
    if (
        "state schema:" in finding.example
        or isinstance(last, FUNCTIONS)
        or ast.unparse(last) == "state_schema = State"
    ):
        paste_members(tree, pasted, finding)
    elif finding.example.startswith("middleware="):
        reorder_middleware(tree, last.value.elts)
    elif isinstance(last, ast.Expr) and replace_expression(tree, last.value, finding):
        pass
    else:
        replace_statement(tree, pasted, finding.line)
    return ast.unparse(ast.Module([*imports, *tree.body]))


def get_name(node):
    return getattr(getattr(node, "func", node), "id", None)


def iter_lists(tree):
    """Yield each list of child nodes, such as a body or the arguments of a call."""
    for node in ast.walk(tree):
        yield from (value for _, value in ast.iter_fields(node) if isinstance(value, list))


def replace_statement(tree, pasted, line):
    """Replace the innermost statement at `line`."""
    candidates = [
        (nodes, index)
        for nodes in iter_lists(tree)
        for index, node in enumerate(nodes)
        if isinstance(node, ast.stmt) and node.lineno <= line <= node.end_lineno
    ]
    nodes, index = candidates[-1]
    nodes[index : index + 1] = pasted


def replace_expression(tree, pasted, finding):
    """Paste a lambda, a constructor's arguments or a tool's name. Return whether it was one."""
    for node in ast.walk(tree):
        if type(node) is not type(pasted):
            continue
        if isinstance(node, ast.Lambda) and node.lineno == finding.line:
            node.body = pasted.body
        elif (
            isinstance(node, ast.Call) and get_name(node) == get_name(pasted) == finding.middleware
        ):
            node.keywords += pasted.keywords
        elif isinstance(node, ast.Constant) and f"for `{node.value}`" in finding.message:
            node.value = pasted.value
        else:
            continue
        return True
    return False


def reorder_middleware(tree, pasted):
    assigned = [node for node in ast.walk(tree) if isinstance(node, ast.Assign)]
    classes = {get_name(node.targets[0]): get_name(node.value) for node in assigned}
    order = [get_name(node) for node in pasted]
    for nodes in iter_lists(tree):
        names = [classes.get(get_name(node)) or get_name(node) for node in nodes]
        if set(order) <= set(names):
            indexes = [names.index(name) for name in order]
            for index, node in zip(sorted(indexes), [nodes[i] for i in indexes], strict=True):
                nodes[index] = node


def paste_members(tree, pasted, finding):
    """Paste hooks, state keys and the module-level statements that they need."""
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    owner = next((node for node in classes if node.name == finding.middleware), None)
    for node in pasted:
        if isinstance(node, ast.AnnAssign):
            for schema in (item for item in classes if "AgentState" in map(get_name, item.bases)):
                schema.body.append(node)
        elif isinstance(node, FUNCTIONS) and owner:
            paste_method(owner, node, finding)
        elif isinstance(node, FUNCTIONS):
            paste_function(tree, node, finding)
        elif ast.unparse(node) == "state_schema = State":
            owner.body.append(node)
        else:
            tree.body.insert(0, node)


def paste_method(owner, method, finding):
    """Add `method`. A method for another hook replaces the faulty one, unless the fix adds it."""
    names = {method.name}
    if finding.hook in HOOKS and finding.hook not in method.name and "Add a " not in finding.fix:
        names |= {finding.hook, f"a{finding.hook}"}
    if finding.fix.startswith("Name it"):
        names.add(finding.hook)
    owner.body = [*(node for node in owner.body if getattr(node, "name", "") not in names), method]


def paste_function(tree, function, finding):
    """Replace the function of that name or the faulty lambda, or else list it as a middleware."""
    for nodes in iter_lists(tree):
        for index, node in enumerate(nodes):
            if isinstance(node, FUNCTIONS) and node.name == function.name:
                nodes[index] = function
                return
    for nodes in list(iter_lists(tree)):
        for index, node in enumerate(nodes):
            if not isinstance(node, ast.expr):
                continue
            if re.match(r"\w+\(lambda", ast.unparse(node)) and node.lineno == finding.line:
                nodes[index] = ast.Name(function.name)
            elif get_name(node) == finding.middleware:
                nodes.append(ast.Name(function.name))
                break
    tree.body.insert(0, function)
