"""What CosyVoice2 and FireRedTTS share: a language model writes speech tokens, and a flow voices them."""
