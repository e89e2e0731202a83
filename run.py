"""Set up .venv if needed, then start the dashboard or run the tests.

python3 run.py [--neural] [COLLECTION] [OPTIONS OF cbir app]
python3 run.py test [--neural] [OPTIONS OF pytest]

--neural also installs PyTorch and Transformers, for the pretrained models. They stay installed.

Older Pythons must be able to parse this file, so that they reach the version check.
"""

import os
import platform
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

MIN_PYTHON = (3, 15)
ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
DESCRIBE_INTERPRETER = "import pip, sys, sysconfig; print(sys.base_prefix, sysconfig.get_config_var('SOABI'))"


def is_environment_usable() -> bool:
    """Whether .venv runs, has pip and was created by this Python installation."""
    try:
        description = subprocess.check_output(
            [PYTHON, "-c", DESCRIBE_INTERPRETER], stderr=subprocess.DEVNULL, text=True
        )
    except (OSError, subprocess.CalledProcessError):
        return False
    return description.strip() == f"{sys.base_prefix} {sysconfig.get_config_var('SOABI')}"


def create_environment() -> None:
    if (ENVIRONMENT / "pyvenv.cfg").exists():
        print("Rebuilding .venv: it is incomplete, or another Python created it.", flush=True)
    elif ENVIRONMENT.exists() and any(ENVIRONMENT.iterdir()):
        sys.exit(f"{ENVIRONMENT} is not a virtual environment. Move it away, then run this again.")
    venv.create(ENVIRONMENT, clear=True, with_pip=True, symlinks=os.name != "nt")


def explain_pip_failure(pip_output: str, extra: str = "") -> str:
    requirement = re.search(r"No matching distribution found for (\S+)", pip_output)
    if re.search("NewConnectionError|ConnectTimeout|ProxyError|SSLError|Retrying", pip_output):
        return "pip can't reach the package index. Check the network, then run this again."
    if requirement is None:
        return "pip failed; its output is above."
    target = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    if extra == "neural":
        return f"{requirement[1]} has no wheel for {target}. Everything else works without --neural."
    message = f"{requirement[1]} has no wheel for {target}, so CBIR Lab can't be installed here."
    if (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        message += " numba publishes none for Intel Macs. On Apple silicon, use an arm64 build of Python."
    return message


def install_project(extra: str = "") -> None:
    """Install the project with at most one extra, unless these requirement files are installed."""
    sources = ["pyproject.toml", "requirements.txt", *[f"requirements-{extra}.txt"] * bool(extra)]
    requested = "\n".join([str(ROOT), *((ROOT / source).read_text("utf-8") for source in sources)])
    stamp_file = ENVIRONMENT / f"installed-{extra or 'app'}.txt"
    if stamp_file.exists() and stamp_file.read_text("utf-8") == requested:
        return
    if extra == "neural":
        print("Installing PyTorch and Transformers into .venv: several minutes and up to 6 GB.", flush=True)
    else:
        print("Installing into .venv. The first time takes about a minute.", flush=True)
    # Without a wheel, pip would compile NumPy or LLVM for many minutes. Bytecode is compiled on import.
    options = ["-q", "--disable-pip-version-check", "--only-binary=:all:", "--no-compile"]
    target = f"{ROOT}[{extra}]" if extra else str(ROOT)
    pip = subprocess.run(
        [PYTHON, "-m", "pip", "install", *options, "-e", target], stderr=subprocess.PIPE, errors="replace"
    )
    if pip.returncode:
        sys.exit(f"{pip.stderr}\n{explain_pip_failure(pip.stderr, extra)}")
    stamp_file.write_text(requested, "utf-8")


def main() -> int:
    if sys.version_info < MIN_PYTHON:
        sys.exit(
            f"CBIR Lab needs Python 3.15 or later, and this is Python {platform.python_version()}.\n"
            "Install it from https://www.python.org/downloads/, then run: python3.15 run.py"
        )
    arguments = [argument for argument in sys.argv[1:] if argument != "--neural"]
    with_tests = arguments[:1] == ["test"]
    try:
        if not is_environment_usable():
            create_environment()
        install_project("test" if with_tests else "")
        if "--neural" in sys.argv[1:]:
            install_project("neural")
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Can't set up {ENVIRONMENT}: {error}")
    if with_tests:
        return subprocess.call(
            [PYTHON, "-m", "pytest", "-n", "auto", "--dist", "loadgroup", *arguments[1:]], cwd=ROOT
        )
    command = [str(PYTHON), "-m", "cbir_ui", "app", *arguments]
    if os.name == "nt":
        return subprocess.call(command)
    os.execv(PYTHON, command)  # so that stopping this process stops the server
    return None


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
