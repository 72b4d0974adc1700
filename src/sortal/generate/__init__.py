"""The VAE and the GAN family: models that make new items."""
