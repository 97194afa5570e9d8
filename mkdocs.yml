# `make docs` builds the manual into site/. It loads nothing from another host, so there are no web
# fonts, and no repo_url, for which the theme would call GitHub.
site_name: Scoregraph
use_directory_urls: false  # so that it can be read from disk
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/mkdocs_hooks.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 80
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - Home: index.md
  - tutorial.md
  - checklists.md
  - Building agents: [agents.md, tools.md, workflows.md, streaming.md, memory.md, pictures.md, plugins.md, langgraph.md, mcp.md]
  - Shipped agents: [analyst.md, sources.md, definitions.md, files.md, reports.md, thinker.md, reflection.md, people.md]
  - Running agents: [runs.md, settings.md, service.md, console.md, production.md, monitoring.md]
  - Improving agents: [tuning.md, changing.md, benchmarks.md]
  - Reference:
      - architecture.md
      - reference/index.md
      - reference/agents.md
      - reference/scorers.md
      - reference/runs.md
      - reference/tools.md
      - reference/models.md
      - reference/shipped.md
      - reference/settings.md
      - reference/testing.md
