import subprocess
import sys

SCRIPT = """
import logging, pathlib, sys
from signoff_server import logs
logs.MOST_LOG_BYTES = 1000
logs.start_logging(pathlib.Path(sys.argv[1]))
for number in range(100):
    logging.getLogger("signoff_server").info("line %s", number)
sys.exit("the last words")
"""


def test_the_log_is_rotated_while_it_is_written_and_stays_private(tmp_path):
    log_file = tmp_path / "server.log"
    with log_file.open("ab") as stderr:
        subprocess.run([sys.executable, "-c", SCRIPT, log_file], stderr=stderr, check=False)

    files = sorted(tmp_path.iterdir())
    assert [file.name for file in files] == ["server.log", "server.log.1", "server.log.2", "server.log.3"]
    assert all(file.stat().st_size < 1100 and file.stat().st_mode & 0o777 == 0o600 for file in files)
    *_, last_line, last_words = log_file.read_text().splitlines()
    assert ("line 99" in last_line, last_words) == (True, "the last words")
