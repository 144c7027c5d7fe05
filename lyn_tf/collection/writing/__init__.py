"""Writes labels back to where the user keeps them: XMP, text files or a table.

`wishes` says what each picture should have, and `merging` and `text` turn that into new values of
a place's fields. `planning` does so for every place, and writes nothing. `packet`, `seeding` and
`embedding` make the files' new bytes. `journal` puts them in place with `drafts`, and undoes that.
"""
