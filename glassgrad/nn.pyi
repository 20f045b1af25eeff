from nn import *  # for type checkers: at run time this is the module `nn` itself
