"""The U-Net, its losses and its training loop. They need Keras and arrays, and no image library."""
