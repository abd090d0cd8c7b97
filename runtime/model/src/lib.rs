//! The Llama-family decoder, kernels and model loading of sconce.
