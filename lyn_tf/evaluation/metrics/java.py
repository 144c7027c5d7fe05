"""Finds and starts the Java programs that pycocoevalcap ships."""

import importlib.util
import os
import shutil
from pathlib import Path

from lyn_tf.core.errors import LynError
from lyn_tf.core.extras import missing_extra

# The programs parse numbers and text by Java's locale, so it must not be the machine's.
_FIXED_LOCALE = ("-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")
_OPTION_VARIABLES = ("_JAVA_OPTIONS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS")


def java_command(metric: str) -> list[str]:
    """The start of a command that runs Java."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java") or (home and shutil.which("java", path=Path(home, "bin")))
    if not java:
        raise LynError(
            f"{metric} needs Java, which was not found: install it "
            "(`apt install default-jre-headless`, or `brew install openjdk`) and put it on the PATH"
        )
    return [str(Path(java).absolute()), *_FIXED_LOCALE]


def java_environment() -> dict[str, str]:
    """The environment, without the variables that would override the command's options."""
    return {name: value for name, value in os.environ.items() if name not in _OPTION_VARIABLES}


def program_folder(metric: str) -> Path:
    """Where pycocoevalcap keeps a metric's files. Nothing is ever written there."""
    package = importlib.util.find_spec("pycocoevalcap")
    for place in (package and package.submodule_search_locations) or ():
        if (folder := Path(place, metric.lower())).is_dir():
            return folder
    raise missing_extra("java-metrics", metric)


def complaint(errors: bytes) -> str:
    """The line of Java's standard error that best says what went wrong."""
    lines = [line.strip() for line in errors.decode(errors="replace").splitlines() if line.strip()]
    telling = [line for line in lines if "Error" in line or "Exception" in line]
    return (telling or lines or ["no message"])[0][:200]
