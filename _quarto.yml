# The site. Paths start at nbs/. Notebooks numbered 00 to 79 are lessons, and those from 80 on are reference.
website:
  title: "xvrep_nb"
  page-navigation: true
  search:
    location: sidebar
    type: overlay
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - text: "Overview"
        href: index.ipynb
      - section: "0 Basics"
        contents: "0_basics/*[0-7][0-9]_*.ipynb"
      - section: "1 Signals"
        contents: "1_signals/*[0-7][0-9]_*.ipynb"
      - section: "2 Versions"
        contents: "2_versions/*[0-7][0-9]_*.ipynb"
      - section: "3 Learning"
        contents: "3_learning/*[0-7][0-9]_*.ipynb"
      - section: "4 Analysis"
        contents: "4_analysis/*[0-7][0-9]_*.ipynb"
      - section: "5 Singing"
        contents: "5_singing/*[0-7][0-9]_*.ipynb"
      - section: "6 Studies"
        contents: "6_studies/*[0-7][0-9]_*.ipynb"
      - text: "---"
      - teaching.ipynb
      - papers.qmd
      - glossary.qmd
      - bibliography.qmd
      - text: "---"
      - limits.qmd
      - performance.qmd
      - section: "Reference"
        contents: "*/[89][0-9]_*.ipynb"

format-links: false

format:
  html:
    theme: [default, styles.scss]
    toc: true
    toc-depth: 2
    html-math-method: mathml # The browser draws it, with no script from another host.
    highlight-style: a11y
    code-overflow: scroll
    from: markdown+autolink_bare_uris
    include-in-header:
      text: '<link rel="icon" href="data:,">'
    grid:
      sidebar-width: 280px
      body-width: 880px
      margin-width: 200px
