"""From a bare folder to XMP sidecars: python tag_a_folder.py photos/ dog beach"""

import sys

import lyn_tf

folder, *tags = sys.argv[1:]
photos = lyn_tf.Collection(folder)
photos.add_tags(*tags)
for tag in tags:
    for found in photos.search(tag, top=5):
        is_true = input(f"Does {found.path} show {tag}? [y/n] ") == "y"
        photos.answer(found, tag, is_true)
for row in photos.write("xmp", min_confidence=0.9):
    print(row.image, row.label, row.note)
