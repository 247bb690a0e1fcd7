title: neurovasc
author: the neurovasc authors
copyright: "2027"
only_build_toc_files: true
bibtex_bibfiles: [book/references.bib, book/bib/stats.bib]

execute:
  execute_notebooks: "off"  # papermill has already run them

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath, substitution]

sphinx:
  config:
    # Jupyter Book's own list has Thebe too, whose script fails on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - neurovasc.book.api_pages
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx-mathjax-offline
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
    autodoc_default_options: {exclude-members: model_config}
    autodoc_member_order: bysource
    autodoc_typehints: none  # the Parameters sections say it in words
    bibtex_reference_style: author_year
    copybutton_exclude: ".linenos, .gp"  # a copied command has no prompt
    html_static_path: [book/_static]
    html_css_files: [neurovasc.css]
    html_js_files: [neurovasc.js]
    html_theme_options:
      navbar_persistent: []
      search_bar_text: Search this book
      use_download_button: false
    myst_heading_anchors: 3
    napoleon_google_docstring: false
    napoleon_use_param: false  # it would repeat a text that several parameters share
    nb_code_prompt_hide: hide code
    nb_code_prompt_show: code
