"""Learn the whole range of an image's captions from one."""
