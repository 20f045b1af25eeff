from autograd import *  # for type checkers: at run time this is the module `autograd` itself
