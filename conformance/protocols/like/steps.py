"""What a step of a model's protocol may hold, besides a choice for each parameter."""

AGAIN = "(again)"  # the method's last call once more
NEW = "(new)"  # the slot that gets a name which no call has had
AT = "(at)"  # 1 for the names of the latest write that changed something, 2 for those before
EXACT = "(exact)"  # no open choice is made so that the write would change something


def in_steps(parameter: str) -> str:
    """A parameter's name, unless every protocol's steps use that word."""
    return f"{parameter}_" if parameter in ("key", "value", "sample") else parameter
