"""What a picture is, what was decided about it, and writing that back.

`collection.Collection` joins the parts. `location` finds its folder, and `database` is the file in
it. `fingerprints`, `looks` and `tracking` tell which picture a file shows. `decisions` is the log
of answers. `places`, `syntax` and `last_seen` describe where labels lie and what they said, and
`edits` finds what people have changed there since. `writing` merges the answers into the files.
"""
