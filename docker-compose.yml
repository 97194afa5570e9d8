# Postgres with pgvector, in place of the private one. After `docker compose up -d`:
#   export SCOREGRAPH_DATABASE_URL=postgresql://scoregraph:scoregraph@127.0.0.1:5432/scoregraph
services:
  postgres:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: scoregraph
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-scoregraph}
      POSTGRES_DB: scoregraph
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --username, scoregraph]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
