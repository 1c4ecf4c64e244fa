"""The base of everything that is saved as JSON or read from TOML."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def explain(error: ValidationError) -> str:
    """What is wrong with a file or a set of options, on one line."""
    problems = []
    for problem in error.errors()[:3]:
        key = ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            problems.append(f"unknown key '{key}'")
        else:
            message = problem["msg"].removeprefix("Value error, ")
            problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems)
