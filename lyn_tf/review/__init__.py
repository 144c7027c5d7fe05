"""The page on which a user answers suggestions, the audit, and what becomes of the answers."""
