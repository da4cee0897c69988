"""Delivering the digest: by email, to the outbox, and to chat."""
