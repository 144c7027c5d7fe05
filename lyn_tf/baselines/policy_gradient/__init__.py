"""The paper's rivals that learn from rewards: self-critical training and a conditional GAN."""
