# The site. Paths start at nbs/.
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
        contents: "0_basics/*.ipynb"
      - section: "1 Signals"
        contents: "1_signals/*.ipynb"
      - section: "2 Versions"
        contents: "2_versions/*.ipynb"
      - section: "3 Learning"
        contents: "3_learning/*.ipynb"
      - section: "4 Analysis"
        contents: "4_analysis/*.ipynb"
      - section: "5 Singing"
        contents: "5_singing/*.ipynb"
      - section: "6 Studies"
        contents: "6_studies/*.ipynb"
      - text: "---"
      - teaching.ipynb
      - papers.qmd
      - glossary.qmd
      - bibliography.qmd
      - text: "---"
      - limits.qmd
      - performance.qmd
      - section: "Reference"
        contents: "*/reference/*.ipynb"

format-links: false

format:
  html:
    theme: [default, styles.scss]
    toc: true
    toc-depth: 2
    html-math-method: mathml # The browser draws it, with no script from another host.
    highlight-style: a11y
    code-overflow: wrap
    from: markdown+autolink_bare_uris
    include-in-header:
      text: '<link rel="icon" href="data:,">'
    include-after-body: site.html
    grid:
      sidebar-width: 280px
      body-width: 880px
      margin-width: 200px
