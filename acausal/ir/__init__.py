"""The intermediate representation (IR): the typed model that every front end produces."""
