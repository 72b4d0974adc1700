from sortal.cli import console

console()
