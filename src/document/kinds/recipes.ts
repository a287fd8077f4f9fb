/** The fields that any document may have, in a schema that allows no others. */
const USUAL_FIELDS = `    title: { type: string, minLength: 1 }
    description: { type: string }
    tags: { type: [array, string] }`;

/** The kinds that `kind add` has built in. */
export const RECIPES = {
  tasks: `---
type: Kind
governs: Task
description: One piece of work. Workers claim open tasks whose dependencies are done, lowest priority number first.
path: tasks/
schema:
  required: [title, status]
  additionalProperties: false
  properties:
${USUAL_FIELDS}
    status: { enum: [open, blocked, done, dropped], default: open }
    priority: { type: integer, minimum: 0, maximum: 4, description: 0 is the most urgent }
    due: { type: string, format: date }
    owner: { type: string }
    depends_on: { type: array, uniqueItems: true, description: The tasks that must be done first }
refs: { depends_on: Task, owner: member }
workflow: { field: status, open: [open], done: [done, dropped], blocked_by: depends_on, order: [priority, due] }
---
`,
  decisions: `---
type: Kind
governs: Decision
description: A choice that was made, with its reasons.
path: decisions/
schema:
  required: [title, status]
  additionalProperties: false
  properties:
${USUAL_FIELDS}
    status: { enum: [proposed, accepted, rejected, superseded], default: proposed }
    date: { type: string, format: date }
    deciders: { type: array }
    supersedes: { type: array }
refs: { supersedes: Decision, deciders: member }
sections: [Context, Decision, Consequences]
---

## Context

## Decision

## Consequences
`,
  notes: `---
type: Kind
governs: Note
description: Anything worth keeping. A note may have other fields too.
path: notes/
schema:
  properties:
${USUAL_FIELDS}
---
`,
};

export const RECIPE_NAMES = Object.keys(RECIPES) as (keyof typeof RECIPES)[];
