"""What fairtune finds, as frozen records. Pages, the terminal and the JSON are drawn from them.

There is a module for each result, and for each part that several share.
"""
