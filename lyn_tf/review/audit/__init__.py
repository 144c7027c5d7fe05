"""Finds what is probably wrong in a collection's labels, from features alone and with no model."""

from lyn_tf.review.audit.duplicates import CANDIDATES, duplicates
from lyn_tf.review.audit.evidence import centered
from lyn_tf.review.audit.finding import Finding
from lyn_tf.review.audit.labels import audit_captions, audit_tags

__all__ = ["CANDIDATES", "Finding", "audit_captions", "audit_tags", "centered", "duplicates"]
