"""JUDGE: ask an LLM about decisions, read its replies, and cache what has been paid for."""
