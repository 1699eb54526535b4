"""Where Signoff keeps its files. The stdio bridge imports this, so it stays light."""

import os
from dataclasses import dataclass
from pathlib import Path

DEFAULT_PORT = 7447


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls) -> "Home":
        if named := os.environ.get("SIGNOFF_HOME"):
            return cls(Path(named).expanduser().absolute())
        from platformdirs import user_data_path

        return cls(user_data_path("signoff", appauthor=False))

    @property
    def config_file(self) -> Path:
        return self.path / "config.toml"

    @property
    def store_file(self) -> Path:
        return self.path / "signoff.db"

    @property
    def url_file(self) -> Path:
        """Holds the address that the server last listened on."""
        return self.path / "server.url"

    @property
    def log_file(self) -> Path:
        return self.path / "server.log"

    @property
    def push_key_file(self) -> Path:
        return self.path / "push-key.json"

    @property
    def alerts_file(self) -> Path:
        """Holds what has been told, and what is still to be sent."""
        return self.path / "alerts.json"

    @property
    def operator_file(self) -> Path:
        named = os.environ.get("SIGNOFF_OPERATOR_FILE")
        return Path(named).expanduser() if named else self.path / "operator.json"

    def server_url(self) -> str:
        """The server's base address. SIGNOFF_URL may also be given as the agents' `/mcp` address."""
        url = os.environ.get("SIGNOFF_URL", "").strip()
        if not url and self.url_file.exists():
            url = self.url_file.read_text(encoding="utf-8").strip()
        url = url or f"127.0.0.1:{DEFAULT_PORT}"
        return (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/mcp")
