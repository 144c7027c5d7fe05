"""From training to a caption, on the built-in drawn scenes. It takes about a minute."""

import io

from PIL import Image, ImageDraw

import lyn_tf

# For your own images, add data="photos/".
config = lyn_tf.Config(out="runs/example", max_images=600, units=64, dropout=0.1, epochs=8)
fitted = lyn_tf.fit(config)
print(f"Validation CIDEr: {fitted.metrics['cider']:.2f}")

picture, file = Image.new("RGB", (200, 200), "white"), io.BytesIO()
ImageDraw.Draw(picture).circle((52, 100), 28, "red")
ImageDraw.Draw(picture).rectangle((124, 76, 172, 124), "blue")
picture.save(file, "PNG")

model = lyn_tf.load(fitted.export)  # or fitted.run
(prediction,) = model.predict([file.getvalue()], top=3)  # paths work too
print(*prediction.captions, sep="\n")
