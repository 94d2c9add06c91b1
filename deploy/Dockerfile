# From the top of the checkout: docker build -f deploy/Dockerfile -t sayso .
FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY client client
COPY migrations migrations
COPY service service
RUN UV_PROJECT_ENVIRONMENT=/opt/sayso uv sync --locked --no-dev --no-editable --all-extras --no-extra testing

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --no-create-home sayso
COPY --from=build /opt/sayso /opt/sayso
ENV PATH=/opt/sayso/bin:$PATH
USER 10001
WORKDIR /app
EXPOSE 8000
# The image has no PostgreSQL of its own: set SAYSO_DATABASE_URL.
ENTRYPOINT ["sayso"]
CMD ["serve", "--host", "0.0.0.0"]
