"""What is installed: the whole of `sayso`, or `sayso-client` with fewer of its dependencies."""

VERSION = "0.1.0"


def what_to_install(error: ModuleNotFoundError) -> str:
    package = (error.name or "").partition(".")[0]
    if package in ("agents", "openai", "mcp", "packaging"):
        return (
            f"This needs the Agents SDK, and {package!r} is missing: "
            "pip install 'sayso-client[agents]'"
        )
    return (
        f"This needs the server's packages, and {package!r} is missing. "
        "Install `sayso` in place of `sayso-client`, or: pip install 'sayso-client[testing]'"
    )
