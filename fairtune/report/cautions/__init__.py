"""The cautions of a study or an audit, derived from its recorded facts and from nothing else.

A caution is what a reader must know before relying on the verdict, and fails ``--strict``. So a
sound study of a large table has none. What is merely worth knowing is a note beside the verdict.
"""
