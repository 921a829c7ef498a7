"""Conversations and societies of language-model agents."""
