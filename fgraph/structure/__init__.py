"""Graph theory: neighbourhoods, elimination orders, clique trees and separation."""
