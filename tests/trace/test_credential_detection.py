"""Which strings and JSON values count as credentials, and which stay unchanged."""

import json
from urllib.parse import quote_plus

import pytest

from mwkit.trace import redact_json, redact_text
from tests.trace.support import SECRET

UUID = "3f2b8c1e-9d4a-4e7b-a1c5-0b6d2e8f7a93"
# Concatenated here, so that secret scanners do not flag this file.
PREFIXES = "sk- sk-ant- sk_live_ gsk_ ghp_ ghr_ github_pat_ glpat- lsv2_ hf_ xoxb- xai- tvly- AIza"
PREFIXES += " rk_live_ pcsk_ whsec_ r8_ npm_ pplx- csk- nvapi- GOCSPX- pypi-AgE xapp-1- ya29.a0A"
FORMATTED_KEYS = [prefix + "Ab1" * 11 + "Cd" for prefix in PREFIXES.split()]
FORMATTED_KEYS += [prefix + "AB23" * 4 for prefix in ("AKIA", "ASIA")]


def build_schema(**properties):
    return {"properties": properties, "required": list(properties), "type": "object"}


@pytest.mark.parametrize(
    "value",
    [
        *({name: SECRET} for name in ("api_key", "apiKey", "X-API-Key", "token", "stripe_key")),
        *({name: SECRET} for name in ("client_secret", "github_token", "Authorization", "pwd")),
        *({name: SECRET} for name in ("accesstoken", "clientsecret", "secretkey", "dbpassword")),
        *({name: SECRET} for name in ("token_value", "stripe_key_live", "github_pat", "creds")),
        {"STRIPE_SECRET_WEBHOOK": SECRET[:12]},
        *({name: f"https://example.com/{SECRET}"} for name in ("secret_url", "webhook_url")),
        {"credentials": {"any": [SECRET]}},
        {"credentials": {"description": SECRET}},
        {"credentials": build_schema(user={"title": SECRET})},
        [build_schema(), {"password": {"title": SECRET}}],
        build_schema(password=SECRET),
        build_schema() | {"data": {"credentials": {"pattern": SECRET}}},
        *(
            build_schema(password={word: [SECRET]})
            for word in ("default", "enum", "examples", "other")
        ),
        build_schema(password={"default": {"title": SECRET}}),
        {"DB_PASS": SECRET},
        {"tokens": {"github": SECRET}},
        {"key": f"{SECRET}/ab12"},
        [{"password": "password"}, f"password={SECRET}"],
        [["x-api-key", SECRET]],
        [["api_key", SECRET[:9]]],
        [["/prod/db/password", SECRET]],
        [{"name": "API_KEY", "value": SECRET}],
        f"Authorization: Bearer {SECRET}",
        f"authorization: bearer {SECRET}",
        f"Authorization: Token {SECRET}",
        f'{{"Authorization": "{SECRET}"}}',
        f'{{"cookie": "theme=dark; session={SECRET}"}}',
        f"Cookie: theme=dark; session={SECRET}",
        f"aws_secret_access_key = {SECRET}",
        f'API_KEY    = "{SECRET}"',
        f"SENDGRID_API_KEY=SG.{SECRET}.abc123",
        f"sort_key=https://example.com/?access_token=ya29.{SECRET}",
        f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n{SECRET}",
        f'"Authorization": "Basic {SECRET}"',
        f"postgres://ada:{SECRET}@db/app",
        f'url="https://example.com/?a=1&api_key={SECRET}"',
        f'API_KEY: str = "{SECRET}"',
        f'os.environ["MY_API_KEY"] = "{SECRET}"',
        f'api_key=SecretStr("{SECRET}")',
        f'{{\\"password\\": \\"{SECRET}\\"}}',
        f"密钥是sk-{SECRET}。",
        {f"sk-{SECRET}": 1},
        repr(ValueError(f"bad token={SECRET}")),
        f"eyJhbGciOiJIUzI1.{SECRET}.c2lnbmF0dXJl",
        f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----",
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_credential_is_redacted(value):
    text = str(redact_json(value))
    assert SECRET[:9] not in text
    assert "[secret 1]" in text


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("DB_PASSWORD={}\nDEBUG=1", "correcthorsebattery"),
        ("export DB_PASS={} # old", "Tr0ub4dor&3xyz!"),
        ('DB_PASSWORD="{}"', "correct horse's battery"),
        ("password: {}\n", "p@ssword!"),
        ("password: {}\n", "s3cr3t!"),
        ("https://gitlab-ci-token:{}@example.com/a.git", "Xk9mP2qL7v"),
        ("Log in with password {} now", SECRET),
        ("password: Bearer {}", "swordfish"),
        ("api_key: Bearer {}", "correct-horse-battery"),
        ('{{"Authorization": "Basic {}"}}', "swordfish"),
        ("client --api-key {} --quiet", "kqPzmWrTvbNcdLsH"),
        ("token: {}", "ab.cd.12ef"),
        ("Uid=ada;Pwd={};Port=5", "s3cr3t-word"),
        *(("/?token={}&page=2", value) for value in ("abc12345", "a=b12345", "abc%2B123")),
        ("Run it (--password={}).", "swordfish"),
        ('if password == "{}":', "letmein"),
        ("mysql --password {} --host db", "hunter222"),
        ('{{"password": "{}"}}', "my 2 cats"),
        ('{{"password": "{}"}}', "$ecr3tPassw0rd"),
        ('add_header("Authorization", "Basic {}")', "dXNlcjpwYXNz"),
        *((f"/?key={{}}{suffix}", SECRET) for suffix in ("&page.size=1", "&amp;q=1", "#top", "**")),
        ("<https://example.com/?token={}&amp;q=1>", "abc12345"),
        ("token={}", "ab12" * 100),
        ("see api_key={}, ok", "ab8Q~xYz.12_k-Lm9"),
        ("token: {}", "p@ss!w0rd#x"),
        ("stripe_key = {}", "wJalr/K7MDENG/bPxRfi+CYEXAMPLEKEY"),
        ("AWS_SECRET_ACCESS_KEY={}", "/Jalr/K7MDENG/bPxRfi+CYEXAM"),
        ("/?token={}&debug", "abc12345"),
        ("Invalid api_key='{}...", SECRET),
        (f'cache_key="{"a " * 120} api_key={{}}"', SECRET),
        ("(password={}).", "hunter22!"),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
        ("密码 password={}。好", "hunter222"),
        ('{{"text": "API_KEY={}\\nNEXT=1"}}', "abcdefgh"),
    ],
)
def test_assigned_value_is_redacted_exactly(template, secret):
    assert redact_json(template.format(secret)) == template.format("[secret 1]")


@pytest.mark.parametrize(
    "template",
    [
        "db:\n  user: ada\n  password: %s\n",
        "POSTGRES_PASSWORD: %s # dev",
        "[db]\\npassword = %s\\nhost = x",
        "spring.datasource.password=%s",
        "host=db user=ada password=%s dbname=app",
        "Server=db;Password=%s;",
        "/login?user=ada&password=%s",
        "mysql --password %s app",
        "curl -u ada:%s https://example.com",
        "curl -s \\\n  --user ada:%s https://example.com",
        "    12\tpassword: %s",
        'os.environ.get("DB_PASSWORD", "%s")',
        'os.getenv("DB_PASSWORD", default="%s")',
        'config.get("password") or "%s"',
    ],
)
@pytest.mark.parametrize(
    "secret", ["correcthorse", "kqPzmWrTvbNcdLsH", "correct-horse-battery-staple"]
)
def test_alphabetic_password_is_redacted_in_a_setting(template, secret):
    assert redact_json([template % secret, secret]) == [template % "[secret 1]", "[secret 1]"]


@pytest.mark.parametrize(
    ("template", "word"),
    [
        ("POSTGRES_PASSWORD: %s", "postgres"),
        ('getenv("DB_PASSWORD", "%s")', "postgres"),
        ('get("password", "%s")', "********"),
        ("curl -u client_id:%s", "client_secret"),
    ],
)
def test_ordinary_word_is_redacted_only_as_the_credential(template, word):
    assert redact_json([template % word, word]) == [template % "[secret 1]", word]


@pytest.mark.parametrize("template", ["client_secret=%s", "{'client_secret': '%s'}"])
def test_value_is_detected_after_a_redacted_name(template):
    assert SECRET not in redact_text(template % SECRET, ["client_secret"])


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("DB_PASSWORD=%s", "Summer2024_Xk29"),
        ("DB_PASSWORD=%s", "Summer2024!tail"),
        ("Cookie: %s", f"a=b;sig={SECRET};session=abc"),
        ("API_KEY=%s", f"sk-{SECRET}+ab/c="),
        ("My password is %s.", f"{SECRET}!x9#Ab"),
        ("<password>%s</password>", f"{SECRET}!x9"),
        ("/a.pdf?X-Amz-Security-Token=%s&page=2", f"{SECRET}%2BQw7%2f{'Zx9' * 400}%3D"),
        ("/weather?key=%s&q=Oslo", f"Qw7%2B{SECRET}%3D%3D"),
        ("/?token=%s&page=2", f"Qw7%2B{SECRET}%3D.G6RQTmR9aGw"),
        ("DB_PASSWORD=%s", f"Qw7%2B{SECRET}&Qw7zLm"),
        ("tool --auth %s --quiet", f"{SECRET}%3D"),
        ("Use Bearer %s", f"{SECRET}%2FQw7%3DZx9"),
        ("Use Bearer %s", f"12%7C{SECRET}"),
        ("/?key=%s&q=Oslo", "12%7CSqEc3wFT7c%2Fq2McYAmdk%3D"),
    ],
)
def test_overlapping_secrets_get_one_label(template, secret):
    text = f"{template % secret} https://example.com"
    redacted = redact_json(["Summer2024", text], ["Summer2024"])[1]
    assert redacted == f"{template % '[secret 2]'} https://example.com"


@pytest.mark.parametrize("suffix", ["%0A", "%26page%3D2", "%3D", "%"])
def test_token_before_a_percent_escape_is_redacted_elsewhere(suffix):
    assert SECRET not in str(redact_json([f"Bearer {SECRET}{suffix}", f"rejected {SECRET}"]))


@pytest.mark.parametrize("template", ["API_KEYS=%s,%s", "api_keys:\n  - %s\n  - %s"])
def test_each_key_in_a_list_is_redacted(template):
    keys = SECRET, SECRET[::-1]
    assert redact_json([template % keys, *keys])[1:] == ["[secret 1]", "[secret 2]"]


def test_private_key_does_not_redact_a_certificate_header():
    key = f"PRIVATE_KEY=-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----"
    certificate = "-----BEGIN CERTIFICATE-----"
    assert redact_json([key, certificate]) == ["PRIVATE_KEY=[secret 1]", certificate]


def test_each_signature_in_a_url_is_redacted():
    template = "https://example.com/?appid=%s&sig=%s"
    assert redact_json(template % (SECRET, SECRET[::-1])) == template % ("[secret 1]", "[secret 2]")


def test_known_secrets_have_no_count_limit():
    links = " ".join(f"https://example.com/?sig={number:04}{SECRET}" for number in range(1_000))
    assert (
        redact_json([links, {"password": "Xk9mP2qL7v"}, "no Xk9mP2qL7v"])[2] == "no [secret 1001]"
    )


def test_prefix_of_a_quoted_secret_is_not_redacted_elsewhere():
    assert redact_json([f'"password": "{UUID}:50"', UUID])[1] == UUID


@pytest.mark.parametrize(
    "template",
    [
        'os.getenv("API_KEY", "%s")',
        'api_key = os.getenv("ACME_KEY") or "%s"',
        'api_key: str = Field(default="%s")',
        'API_KEY = (\n    "%s"\n)',
        'API_KEY = """%s"""',
        'api_key = r"%s"',
        'auth=("ada", "%s")',
        "const apiKey = `%s`",
        "'api_key' => '%s'",
        '{"api_keys": ["unused", "%s"]}',
        '{"credentials": {"user": "ada", "pin": "%s"}}',
        '{"name": "API_KEY", "value": "%s"}',
        "[(b'authorization', b'Token %s')]",
        "- name: API_KEY\n  value: %s",
        "password: |\n  %s\n",
        "<password>%s</password>",
        "&quot;api_key&quot;: &quot;%s&quot;",
        "ENV API_KEY %s",
        "CREATE USER ada WITH PASSWORD '%s';",
        "API_KEY=%s(old)",
        "**API key:** %s",
        "My API key is %s.",
        "Incorrect API key provided: %s.",
        "Invalid token '%s'",
        "https://%s@example.com/repo.git",
        "https://example.com/weather?q=Oslo&appid=%s",
        "https://hooks.slack.com/services/T0/B0/%s",
        "https://discord.com/api/webhooks/1/%s",
        "https://discord.com/api/v10/webhooks/1/%s",
        "http://example.com/a.pdf?Expires=1&Signature=%s",
        pytest.param(f"https://example.com/?q={'a' * 5_000}&X-Goog-Signature=%s", id="long"),
        '{\n  "name": "API_KEY",\n  "value": "%s"\n}',
        "Here is my API key:\n\n```\n%s\n```",
        "a\\ttoken=%s",
        "/login?next=%%2Fa%%3Fapi_key%%3D%s%%26page%%3D2",
    ],
)
def test_random_token_after_a_key_like_name_is_redacted_in_any_syntax(template):
    assert redact_json([template % SECRET, SECRET]) == [template % "[secret 1]", "[secret 1]"]


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("postgres://ada:%s@db/app", "p@ss@word"),
        ("git+https://x-access-token:%s@example.com/lib.git@main", "Xk9mP2qL7v"),
        ("https://token:%s@example.com/lib.git", "Zq7vLm2X/w9RtYb4Nc8Hd"),
        ("redis://ada:%s@db\\nada@example.com", "hunter222"),
        ("/bot123456789:%s/getMe", "AA" + "Ab1" * 11),
    ],
)
def test_url_password_is_redacted_whole(template, secret):
    assert redact_json(template % secret) == template % "[secret 1]"


@pytest.mark.parametrize("key", FORMATTED_KEYS)
def test_known_key_format_is_redacted_without_a_name(key):
    assert (
        redact_text(f"The server rejected {key}, retrying")
        == "The server rejected [secret 1], retrying"
    )


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 4096, "max_token": 9, "input_tokens": 12345678, "cost_per_token": 0.5},
        {"token_count": 3, "token_type": "bearer", "tokenizer": "cl100k_base", "has_api_key": 1},
        {"key": "weather", "sort_key": "created_at_descending", "keyword": "hangzhou2024"},
        {"token": "thunderstorms", "author": "Ada", "api_key": None, "password": ""},
        {"api_key_file": "/etc/app/key1.txt"},
        build_schema(password={"anyOf": [{"type": "string", "minLength": 8}, {"type": "null"}]}),
        build_schema(
            credentials=build_schema(user={"title": "User name", "type": ["string", "null"]})
        ),
        "task-management-and-risk-assessment-framework",
        "The Bearer of bad news forgot the password: again.",
        'api_key = os.environ["OPENAI_API_KEY"]; token = request.headers2.get(name)',
        "https://example.com:8080/a@b",
        {"key": "reports/2024/q1-sales.csv", "s3_key": "exports/2024/01/part-0001"},
        {"first_pass": "Introduction", "required": ["password", "confirm_password"]},
        [["password", "address_2"], ["sort_key", "2024q1"], ["api_key", "region"]],
        {"name": "How to reset a password", "value": "Ask the desk"},
        "client(api_key=settings.api_key, token=response2.token, password=passwords[0])",
        'API_KEY=os.getenv("API_KEY")\nTOKEN=$GITHUB_TOKEN\nSECRET=${OTHER_1}\nUSE_API_KEY=false',
        'headers = {"Authorization": f"Bearer {token}"}',
        '{"Authorization": "Bearer <token>", "auth": "Bearer ${API_TOKEN}"}',
        "def login(password: SecretStr, api_key: Optional[str] = None, max_tokens=10000000):",
        "Authorization: Bearer authentication. Author: ada1815lovelace",
        "--api-key --port=8080123 and pass --token followed by it",
        "PWD=/home/ada/project\nCOOKIE_DOMAIN=example.com\nAPI_KEY=settings.API_KEY",
        "PASS: test_login_flow_2\n--- PASS: TestHandler2",
        '{"prior_authorization": "required"} {credentials: "same-origin"}',
        "def f(credentials: OAuth2Credentials): token = oauth2_scheme",
        'if token == "function_call":',
        [{"name": "Cookies", "value": 12}, {"pass": ["test_login_flow_2"]}],
        "Authorization: https://example.com/oauth2/authorize",
        '{"password": "Enter your password", "api_key": "<your key>"}',
        "class Login:\n    password: SecretStr\n    password = user_password\nPassword: required",
        "self.password = entered\nconnect(user=user, password=entered)",
        'tokens = count("gpt-4o-mini-2024-07-18"); secret = base64.b64decode(blob)',
        f"Duplicate key {SECRET}. Reset your password. {SECRET}\nid,token\n{SECRET},",
        f'{{"token": null, "request_id": "{SECRET}"}}',
        'for name in ("API_KEY", "DB_PASSWORD"): run("docker run -u 1000:1000")',
        "password_reset: completed\nsecret_provider: anthropic\nAPI_KEY: configured",
        'getenv("AWS_SECRETS_REGION", "us-east-1"); getenv("API_KEY_HEADER", "X-API-Key")',
        f'512 tokens (call_{SECRET}) cookies,{UUID} PASS {UUID} ["Reset password", "{UUID}"]',
        [f'{{"auth": {{"user_id": "{UUID}"}}}}', {"webhook": {"id": UUID}}],
        "The --password option takes one.\nlogin --password-stdin registry\n--no-password dbname",
        "docker run -u appuser:appgroup ASIAPACIFIC2024REPORT abfss://raw2024sales2025exports@a.net",
        f"INFO auth {SECRET} ok. All tests pass ({SECRET})\n1,reset_password,{SECRET}",
        f'{{"auth": {{"user_id": "{SECRET}"}}}} Swap the token 0x{"A0b8" * 10}',
        "NOPASSWD: /usr/bin/python3\nexistingSecret: elasticsearch",
        "password: CharField\nsecret: boolean\n    password = cleaned",
        f"Use the --password option\nat https://example.com/?appid={UUID}&key=a%2F2024%2Freport.csv",
        "/?start_key=2024-01-05T10%3A30%3A00Z /?issue_key=PROJ-123%2CPROJ-124",
        f"/search?key={'%E6%9D%AD%E5%B7%9E' * 6}iPhone15",
        {"password_expires": "2026-01-04 12:00"},
        {"webhook_url": "https://example.com/hooks/orders", "token_url": f"https://a.b/{SECRET}"},
    ],
)
def test_ordinary_value_is_unchanged(value):
    assert redact_json(value) == value


def test_password_of_an_http_auth_pair_is_redacted():
    assert redact_json({"auth": ["ada", "swordfish"]}) == {"auth": ["ada", "[secret 1]"]}


@pytest.mark.parametrize("name", ["pass", "bearer", "key"])
def test_nested_name_does_not_lower_the_outer_sensitivity(name):
    assert redact_json({"auth": {name: "hunter22"}}) == {"auth": {name: "[secret 1]"}}


@pytest.mark.parametrize(
    "template", ["Auth: token={}", "Cookie: a=b; token={}", "?api_key={}&a.b=1"]
)
def test_key_inside_a_longer_secret_is_redacted_elsewhere(template):
    assert SECRET not in str(redact_json([template.format(SECRET), f"Rejected {SECRET}"]))


@pytest.mark.parametrize("suffix", ["!", "**", "|next"])
def test_key_before_punctuation_is_redacted_elsewhere(suffix):
    redacted = redact_json([f"token=pVLPT57l{suffix}", "Rejected pVLPT57l"])
    assert "pVLPT57l" not in str(redacted)


ESCAPES = [
    "\\n",
    "\\t",
    "\\\\n",
    "\x1b[32m",
    "\x1b[1;38;5;2m",
    "\\u001b[0m",
    "\\x1b[0m",
    "\\u00e9",
    "%0A",
]


@pytest.mark.parametrize("escape", ESCAPES)
def test_key_after_an_escape_sequence_is_redacted(escape):
    assert redact_text(f"ok{escape}sk-{SECRET}{escape}ok") == f"ok{escape}[secret 1]{escape}ok"


@pytest.mark.parametrize(
    "encode", [str, repr, json.dumps, lambda data: json.dumps(json.dumps(data))]
)
@pytest.mark.parametrize(
    "text",
    [
        "password: swordfish",
        "host: db\npassword: swordfish",
        "password=swordfish",
        "mysql \\\n--password swordfish",
        "\x1b[34mpassword\x1b[0m: \x1b[32mswordfish\x1b[0m\n",
        'DB_PASSWORD="swordfish"',
    ],
)
def test_password_is_redacted_inside_a_serialized_dict(text, encode):
    assert "swordfish" not in redact_text(encode({"output": text}))


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("DB_PASSWORD=postgres", "Upgrade to postgres 17."),
        ({"password": "required"}, "A password is required."),
        ({"password": "This field is required."}, "It says: This field is required."),
        ({"password": "密码不能为空请重新输入"}, "提示：密码不能为空请重新输入"),
        ({"secret": "international"}, "It is an international flight."),
        ({"password": "sunshine"}, "Expect sunshine."),
    ],
)
def test_ordinary_text_is_not_redacted_elsewhere(source, text):
    redacted_source, redacted_text = redact_json([source, text])
    assert redacted_source != source
    assert redacted_text == text


def test_word_used_as_a_password_is_redacted_after_a_key_like_name():
    redacted = redact_json(
        ["My password is swordfish. I eat swordfish.", {"password": "swordfish"}]
    )
    assert redacted[0] == "My password is [secret 1]. I eat swordfish."


@pytest.mark.parametrize("encode", [repr, json.dumps, quote_plus])
def test_known_secret_is_redacted_in_its_escaped_forms(encode):
    secret = 'Sommer2024"ü\\tail'
    assert "tail" not in redact_text(f"Rejected {encode(secret)}", [secret])


def test_redacted_key_does_not_collide_with_an_existing_label():
    assert redact_json({f"sk-{SECRET}": 1, "[secret 1]": 2}) == {"[secret 2]": 1, "[secret 1]": 2}


def test_new_label_does_not_reuse_an_existing_number():
    assert redact_text(f"[secret 1] and sk-{SECRET}") == "[secret 1] and [secret 2]"
