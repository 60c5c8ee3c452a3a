"""The result of a check, as text and as notebook output."""

from collections.abc import Sequence
from dataclasses import dataclass

from IPython.display import display

from mwkit.run import Run


@dataclass(frozen=True, repr=False)
class CheckResult:
    """True only if every scenario passed. `run` is the failing run, or else the last run."""

    exercise: str
    scenarios: list[str]
    failed_scenario: str | None = None
    details: Sequence[str] = ()
    run: Run | None = None

    def __bool__(self) -> bool:
        return self.failed_scenario is None

    @property
    def summary(self) -> str:
        lines = [f"{'✓ Passed' if self else '✗ Not yet'}: {self.exercise}"]
        titles = iter(self.scenarios)
        for title in titles:
            if title == self.failed_scenario:
                lines += [f"  ✗ {title}", *(f"  · {later} (not tried yet)" for later in titles)]
            else:
                lines.append(f"  ✓ {title}")
        if not self:
            hint = f'For a hint, run this in a new cell: mwkit.exercise("{self.exercise}").hint()'
            lines += ["", *self.details, "", hint]
        return "\n".join(lines)

    def __str__(self) -> str:
        return f"{self.summary}\n\n{self.run}" if self.run else self.summary

    __repr__ = __str__

    def _ipython_display_(self) -> None:
        from mwkit.exercises.status_box import create_status_bundle  # noqa: PLC0415 - slow import

        outputs = [create_status_bundle(self.summary, bool(self))]
        if self.run:
            outputs.append(self.run._repr_mimebundle_())
        display(*outputs, raw=True)  # type: ignore[no-untyped-call]
