"""Users' tables, images and taxonomies, in and out; and output folders. Light to import."""
