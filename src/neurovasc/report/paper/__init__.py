"""Results as a paper has them: sentences, laid-out tables, references and a Word document."""
