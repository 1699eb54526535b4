"""Tells operators what they would miss with no console open. No order ever waits for it."""

from signoff_server.alerts.sending import keep_alerting

__all__ = ["keep_alerting"]
