"""The dialogue service: it owns conversations, and alone decides what enters them."""
