FROM python:3.12-slim
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --create-home scoregraph \
    && install --directory --owner scoregraph /data /agents
USER scoregraph
ENV SCOREGRAPH_HOME=/data
# Your scoregraph.toml, agents and tools go here.
WORKDIR /agents
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["scoregraph"]
CMD ["serve", "--host", "0.0.0.0"]
