"""Checks logs that already exist, whatever wrote them. They are only ever opened for reading."""

from conformance.audit.findings import Audit, Fault, Finding
from conformance.audit.scanning import audit_logs
from conformance.audit.searching import find_logs

__all__ = ["Audit", "Fault", "Finding", "audit_logs", "find_logs"]
