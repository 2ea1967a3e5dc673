"""Finding what a sandbox must borrow so that the commands of this shell work in it."""
