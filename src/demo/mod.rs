//! A throwaway server and a journal writer, for the demo and the tests. Not a stable API.
