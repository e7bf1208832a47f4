import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
NEEDED = [Requirement(line) for line in PROJECT["project"]["dependencies"]]
FOR_DEVELOPMENT = [Requirement(line) for line in PROJECT["dependency-groups"]["dev"]]


def names(requirements):
    return {canonicalize_name(requirement.name) for requirement in requirements}


def imported(folder):
    modules = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module)
    packages = {module.partition(".")[0] for module in modules} - {*sys.stdlib_module_names, "bot", "tests"}
    providers = packages_distributions()
    providers["pydantic_monty"] = ["pydantic-monty"]  # Which brings the module in through its own dependency.
    return {canonicalize_name(providers[package][0]) for package in packages}


def locked(name):
    text = (ROOT / "requirements" / name).read_text()
    assert "://" not in text, "the lock must not name an index"
    return dict(re.findall(r"(?m)^([\w.-]+)==(\S+).*\\\n +--hash=", text))


def test_the_dependencies_are_exactly_what_is_imported():
    assert names(NEEDED) == imported("bot") | {"tzdata"}  # zoneinfo reads that one.
    assert imported("tests") <= names(NEEDED + FOR_DEVELOPMENT)


def test_the_lock_is_in_line_with_the_dependencies():
    run, dev = locked("run.txt"), locked("dev.txt")
    assert run.items() <= dev.items()
    for lock, requirements in ((run, NEEDED), (dev, FOR_DEVELOPMENT)):
        for requirement in requirements:
            assert lock[canonicalize_name(requirement.name)] in requirement.specifier, "run `make lock`"
