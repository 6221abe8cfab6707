"""Turns an Authorization header into an actor."""

from gentian_console.access import tokens
from gentian_console.access.actors import Actor, actor_for
from gentian_console.errors import Unauthenticated


def authenticate(header: str, request_id: str) -> Actor:
    scheme, _, secret = header.strip().partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated("Send a token in the header `Authorization: Bearer <token>`.")
    return actor_for(tokens.owner_of(secret.strip()), request_id)
