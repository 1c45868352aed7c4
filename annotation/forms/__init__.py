"""The pages' forms: fields, their wording, and turning them into what `domain` takes."""
