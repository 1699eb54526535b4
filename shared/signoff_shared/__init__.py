"""What the server and its clients both speak."""

VERSION = "0.2.0"
