-- An index entry has at most about 2,700 bytes, so a key is indexed by its beginning and its hash.
CREATE TABLE hookyard_entries (
  space smallint NOT NULL,
  key bytea NOT NULL,
  value bytea NOT NULL,
  head bytea GENERATED ALWAYS AS (substr(key, 1, 1024)) STORED,
  digest bytea GENERATED ALWAYS AS (sha256(key)) STORED,
  PRIMARY KEY (space, head, digest)
);

-- A claim counts while its owner holds its advisory lock. Each claim has a token of its own.
CREATE TABLE hookyard_claims (
  name text PRIMARY KEY,
  owner integer NOT NULL,
  token bigint NOT NULL,
  is_inherited boolean NOT NULL
);

-- A row is a batch of one process's messages. A recipient of 0 stands for all replicas.
CREATE TABLE hookyard_events (
  position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  sender bigint NOT NULL,
  batch bigint NOT NULL,
  recipients integer[] NOT NULL,
  messages bytea[] NOT NULL,
  sent timestamptz NOT NULL DEFAULT now(),
  UNIQUE (sender, batch)
);
CREATE INDEX ON hookyard_events (sent);

CREATE TABLE hookyard_format (version integer NOT NULL);
