project:
  output-dir: _docs

website:
  title: "xvrep_nb"
  site-url: "/"
  description: "A course and a library on learning music representations from several performances of a work"
  repo-branch: main
  repo-url: ""

format-links:
  - html
  - format: commonmark
    text: Markdown
