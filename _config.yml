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
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx-mathjax-offline
  config:
    autodoc_member_order: bysource
    autodoc_mock_imports: [keras, tensorflow, napari, qtpy, magicgui]
    bibtex_reference_style: author_year
    html_static_path: [book/_static]
    html_css_files: [neurovasc.css]
    html_theme_options:
      use_download_button: false
    myst_heading_anchors: 3
