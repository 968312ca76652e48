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

plugins: [search, offline]  # so that the pages also open from disk
hooks: [docs/hooks/reference.py, docs/hooks/repository.py]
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
      - Overview: index.md
      - Installing: platforms.md
      - Tutorial: tutorial.md
      - Gallery: gallery.md
      - From Modelica or Simulink: migrating.md
      - Errors and remedies: errors.md
  - Build a model:
      - Write a component: components.md
      - The language: modelling.md
      - Units: units.md
      - Events and switching: events.md
      - Mechanisms: mechanisms.md
      - Swap fidelity: fidelity.md
      - See a model: seeing.md
  - Use measured data:
      - From a file to a model: measurements.md
      - Data files: files.md
      - Tables: tables.md
      - A battery cell: battery.md
  - Run:
      - Options and solvers: running.md
      - Results: results.md
      - HTML reports: reports.md
      - The command line: command-line.md
  - Analyse:
      - Steady states and trimming: steady.md
      - Linear models: linear.md
      - Sensitivities: sensitivity.md
      - Sweeps: sweeps.md
      - Uncertainty: uncertainty.md
      - Time constants and scaling: scaling.md
      - Energy audit: energy.md
      - Numerical error: verification.md
  - Fit:
      - Fit parameters: fitting.md
      - Validate a model: validation.md
      - Black-box models: identification.md
  - Reference:
      - Functions and classes: api.md
      - Commands and flags: flags.md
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
      - File formats and limits: limits.md
  - Evidence and design:
      - Against published results: published.md
      - Performance: performance.md
      - Architecture: architecture.md
      - Add a domain or a stepper: extending.md
