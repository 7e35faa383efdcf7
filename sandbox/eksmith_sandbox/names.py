"""What the server and its clients agree on."""

from pathlib import Path
from typing import Any

Json = dict[str, Any]

ACCOUNT = "111122223333"
DEFAULT_REGION = "eu-west-1"
CONTROL_PATH = "/_sandbox/"

DEFAULT_ACCESS_KEY = "SANDBOXDEFAULTCALLER"
# The same identity, for a test's own calls: they are neither recorded nor disturbed.
OBSERVER_ACCESS_KEY = "SANDBOXTESTOBSERVER0"
SECRET_KEY = "sandbox"

INSTALLATION = Path(__file__).resolve().parents[2] / "target" / "sandbox"
TOOLS_BIN = INSTALLATION / "tools" / "bin"
VENV_BIN = INSTALLATION / "venv" / "bin"
