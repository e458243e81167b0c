# conda's compiler adds its own lib/ to the search path of everything that it links.
file(RPATH_REMOVE FILE ${LIBRARY})
