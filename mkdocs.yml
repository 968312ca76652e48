site_name: acausal
site_description: Modelica-style physical modelling in Python

theme:
  name: material
  font: false  # nothing is loaded from another host
  icon:
    logo: material/resistor-nodes
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    primary: blue grey
    accent: deep orange
extra_css: [style.css]

plugins:
  - search
  - offline  # so that the pages also open from disk
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/hooks/docstrings.py]
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            line_length: 100
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
hooks: [docs/hooks/flags.py, docs/hooks/repository.py]
exclude_docs: |
  *.py
  __pycache__/

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

nav:
  - Start:
      - Overview and installing: index.md
      - tutorial.md
      - gallery.md
      - migrating.md
  - Build a model:
      - components.md
      - units.md
      - events.md
      - mechanisms.md
      - data.md
      - fidelity.md
  - Run:
      - running.md
      - results.md
      - command-line.md
      - errors.md
  - Analyse:
      - linear.md
      - sweeps.md
      - fitting.md
      - verification.md
  - Reference:
      - api.md
      - Library of parts:
          - Overview: library/index.md
          - blocks: library/blocks.md
          - electrical: library/electrical.md
          - hydraulic: library/hydraulic.md
          - machines: library/machines.md
          - magnetic: library/magnetic.md
          - multibody: library/multibody.md
          - planar: library/planar.md
          - rotational: library/rotational.md
          - thermal: library/thermal.md
          - translational: library/translational.md
      - limits.md
      - performance.md
      - architecture.md
