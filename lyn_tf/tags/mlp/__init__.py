"""The paper's tagger, a two-layer network that is trained by neighbor transfer."""
