"""All that Lobule keeps on disk: whose file it is, how it is replaced, and its version.

`files` and `formats` serve every package. `output` is the folder that commands share: `receipts`
say which command made each file of a slide, and `listings` are the tables derived from them.
"""
